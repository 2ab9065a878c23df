"""`make bench`: previews of many classes, side by side with their floor and with the usual Terraform recipe."""
