"""What the app and the command line say alike, as plain text."""
