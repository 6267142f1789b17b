"""Model-error bounds, tracking tubes and the checks behind a certificate."""
