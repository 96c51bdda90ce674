"""From the ways of naming an image to the pixels that a model sees."""
