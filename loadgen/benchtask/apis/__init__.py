"""API adapters, which build request bodies and decode responses."""
