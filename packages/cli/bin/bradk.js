#!/usr/bin/env node
// Checked in, so that package managers can link the command before there is a build.
import "../dist/main.js";
