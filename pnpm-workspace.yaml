packages:
  - packages/*
  - apps/*
  - tests/*

# Lets pnpm 12 install from this pnpm 10 lockfile instead of switching version.
managePackageManagerVersions: false
pmOnFail: ignore
updateNotifier: false

# Nothing needs its install script. pnpm 12 stops at one that is not listed here.
allowBuilds:
  "@google/genai": false
  esbuild: false
  protobufjs: false

# The versions that development and tests use. Published peer ranges are wider.
catalog:
  "@a2a-js/sdk": ^1.3.0
  "@anthropic-ai/sdk": 1.25.0
  "@google/genai": 2.32.0
  "@langchain/anthropic": 1.6.6
  "@langchain/core": 1.5.1
  "@langchain/langgraph": 1.7.5
  "@langchain/openai": 1.5.8
  "@modelcontextprotocol/sdk": ^1.32.3
  "@types/node": ^20.19.0
  fast-check: ^4.11.0
  fastify: ^5.12.0
  ollama: 0.6.4
  openai: 6.49.0
  pino: ^10.4.0
  tsx: ^4.23.0
  typescript: ~7.1.2
  vitest: ^4.1.12
  yaml: ^2.9.0
  zod: ^4.6.7

# Later releases of these need Node 22, or go only with packages that do.
overrides:
  light-my-request: 6.6.0
  "@opentelemetry/api": 1.9.1
