"""What a collaboration asks of a search before it looks at its data. `running.py` puts it together."""
