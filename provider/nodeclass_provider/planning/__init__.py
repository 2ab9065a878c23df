"""The whole flow for one class, as every front runs it: settings, images, checks, user data, manifest."""
