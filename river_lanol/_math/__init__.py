"""Small numerical rules that several parts share."""
