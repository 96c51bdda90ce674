"""The three-stage recipe that teaches a vision model to correct itself. Start at recipe.py."""
