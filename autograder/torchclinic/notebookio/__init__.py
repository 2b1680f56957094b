"""Reading users' notebooks, and finding the handed-out cells in them."""
