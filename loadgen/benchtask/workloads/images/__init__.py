"""Images in prompts: generated ones, and the variants that defeat a server's media caches."""
