"""The program that runs in a load generator pod."""
