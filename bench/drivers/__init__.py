"""What the rivals run. Each prints "RESULT" and JSON: the seconds from loading the table to the end, and any rows."""
