"""Looking at data: the profile and the HTML report."""
