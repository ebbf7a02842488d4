"""Contact matrices: their bins, diagonal bands, balancing and resolution."""
