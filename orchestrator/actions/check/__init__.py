"""Finding faults before a sweep, and telling the problem's from the policies'."""
