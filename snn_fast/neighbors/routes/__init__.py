"""The ways in which neighbour lists are found."""
