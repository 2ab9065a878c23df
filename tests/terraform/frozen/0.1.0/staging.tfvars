# Staging floats: each plan takes what the selectors give now.
cluster_name = "staging"
