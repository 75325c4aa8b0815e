"""One recipe for each shipped model, from public data to the file in the package."""
