"""What all engines share: kernel declarations, views, the expression graph and its C."""
