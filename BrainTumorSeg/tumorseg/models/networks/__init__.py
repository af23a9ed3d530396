"""The network families that the project builds itself."""
