# Paste this at https://api.slack.com/apps: Create New App, From a manifest, YAML. Install the app, then set:
#   SLACK_BOT_TOKEN  OAuth & Permissions, Bot User OAuth Token
#   SLACK_APP_TOKEN  Basic Information, App-Level Tokens, with the scope connections:write
#
# To use HTTP in place of Socket Mode, set socket_mode_enabled to false, uncomment the three URLs with your host in
# them, and set SLACK_SIGNING_SECRET (Basic Information) in place of SLACK_APP_TOKEN.
_metadata:
  major_version: 2
display_information:
  name: Cord
  description: Give it a goal. Its agents grow a tree of tasks, and ask when they need you.
features:
  bot_user:
    display_name: Cord
  slash_commands:
    - command: /cord
      description: Start a tree of tasks, or steer one
      usage_hint: "[goal] | status | stop | help"
      should_escape: true
      # url: https://cord.example.com/slack/events
oauth_config:
  scopes:
    bot:
      - commands # /cord
      - chat:write # post and edit its own messages, in channels it was invited to
      - app_mentions:read # hear @Cord
      - channels:history # read replies in public channels
      - groups:history # and in private ones
      - channels:read # tell whether a public channel is shared with another organisation
      - groups:read # and a private one
      - users:read # tell full members from guests, outsiders and bots
      - files:read # read attached files
settings:
  socket_mode_enabled: true
  event_subscriptions:
    # request_url: https://cord.example.com/slack/events
    bot_events:
      - app_mention
      - message.channels
      - message.groups
  interactivity:
    is_enabled: true
    # request_url: https://cord.example.com/slack/events
# The hidden mark by which Cord finds a post of its own, so that a retry leaves no second one.
events:
  cord_post:
    type: object
    properties:
      key:
        type: string
    required:
      - key
