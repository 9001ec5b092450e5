# The full image has the compiler that better-sqlite3 needs where it finds no prebuilt binary.
FROM node:24-bookworm AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts && npm rebuild better-sqlite3
COPY tsconfig.json build.js ./
COPY src src
RUN npm run build && chmod +x dist/cli.js && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
# Debian keeps only the latest version of each package, so a pinned one would stop the build.
# hadolint ignore=DL3008
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap git bash util-linux mount ca-certificates \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o node -g node -m 700 /data \
  && ln -s /app/dist/cli.js /usr/local/bin/cord
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY package.json app.yml LICENSE /app/
COPY docs/slack-manifest.yml /app/docs/

ENV NODE_ENV=production HOST=0.0.0.0 PORT=3000
# The user `node`, by number so that an orchestrator can tell that it is not root.
USER 1000:1000
WORKDIR /data
VOLUME /data
EXPOSE 3000
HEALTHCHECK --start-period=30s --timeout=10s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.PORT}/healthz`).then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["cord"]
CMD ["serve"]
