"""Making a new atlas from files of jets or from flat tables."""
