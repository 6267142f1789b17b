"""The tables and recordings that users bring."""
