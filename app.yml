# The GitHub App's manifest: the least that Cord needs.
name: Cord
description: Label an issue `cord`, and agents grow a tree of tasks to answer it.
public: false

default_permissions:
  # The files that agents read, and .github/cord.yml.
  contents: read
  # Comments, reactions, sub-issues and their links.
  issues: write
  # Who has write access.
  metadata: read

default_events:
  - issues
  - issue_comment
  - repository
