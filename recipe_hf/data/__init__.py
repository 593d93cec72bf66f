"""Files to records, splits, the starter corpus and the USDA table."""
