# Tests find this file first, and so never the catalogs of the user's home folder. An empty file would be passed over.
max-workers: 4
