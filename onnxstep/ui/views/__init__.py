"""Views that several pages and panels show."""
