"""Background tasks, and whether their results still fit the user's situation."""
