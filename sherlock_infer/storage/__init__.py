"""Files that survive a kill, and the workers that fill them."""
