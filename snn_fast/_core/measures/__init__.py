"""What each metric gives to the search."""
