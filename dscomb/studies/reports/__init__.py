"""`report`: how much of a winner's score is luck, as numbers, as words and as a page."""
