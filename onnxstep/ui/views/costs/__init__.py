"""Views of what a model costs, for the Costs panel and for lessons."""
