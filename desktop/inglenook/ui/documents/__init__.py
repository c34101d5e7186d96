"""The Documents page, a chat's choice of collections, and the view of a cited page."""
