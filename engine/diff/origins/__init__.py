"""What a change is called, and why it goes wrong."""
