"""What a run says of itself: results on the held-out split, and a card for each checkpoint."""
