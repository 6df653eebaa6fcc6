"""What users call: the estimators, the tree and the table, and how they are saved."""
