"""What a browser tab has open, and the work that goes on for it in the background."""
