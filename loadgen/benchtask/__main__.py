from benchtask.cli.main import main

main()
