"""Request fields and response decoding that the OpenAI-compatible APIs share."""
