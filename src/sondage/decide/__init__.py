"""Goals, acquisitions, the search for the best point, and stopping."""
