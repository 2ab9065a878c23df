"""Roll-outs: how far a cluster's nodes are from their classes' images, and what stands in the way."""
