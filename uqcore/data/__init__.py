"""From files to cases: readers, image decoding, splits and downloads."""
