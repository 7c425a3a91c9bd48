"""What a report says, as sections that every format can lay out."""
