# The GitHub App's manifest: the least that Cord needs.
name: Cord
description: Label an issue `cord`, and agents grow a tree of tasks to answer it.
public: false

default_permissions:
  # Failed CI runs and their logs.
  actions: read
  # The files that agents read, .github/cord.yml, and commits on Cord's own branches.
  contents: write
  # Comments, reactions, sub-issues and their links.
  issues: write
  # Who has write access.
  metadata: read
  # Opening pull requests, and their reviews and comments.
  pull_requests: write

default_events:
  - issues
  - issue_comment
  - pull_request_review
  - repository
  - workflow_run
