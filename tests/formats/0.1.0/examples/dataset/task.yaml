# Your own prompts at 100 streams, with the replies beside the result:
#   benchtask run examples/dataset/task.yaml --simulate --output result.json --records replies.jsonl
# For a real server, replace --simulate with --url http://HOST:PORT
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: own-prompts
spec:
  target:
    url: http://localhost:8000
  # Put the model's tokenizer.json in this folder and uncomment the next line. A prompt too long
  # for the model is then refused up front. Other tokenizer files beside it are not read.
  # tokenizer: {path: .}
  workload:
    dataset:
      source: {path: long_prompts.jsonl}
  stages:
    # This file has 10 rows, so they repeat, each pass under a new cache salt.
    # With a file of your own, remove `requests` to send every row once.
    - {concurrency: 100, requests: 300}
