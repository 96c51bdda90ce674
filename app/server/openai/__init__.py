"""OpenAI's two APIs: chat completions and responses."""
