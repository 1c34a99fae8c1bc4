"""One module for each format of cloud file. `clouds.files` chooses among them."""
