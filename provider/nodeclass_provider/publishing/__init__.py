"""Writing images to Parameter Store: what is there (`store`), whose it is (`ownership`), and the steps (`publish`)."""
