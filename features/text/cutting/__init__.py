"""From a `source` text to `tokens`: first its `runs` of letters, then `links`, then `mending`."""
