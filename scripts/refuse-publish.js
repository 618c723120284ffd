// Each package's prepublishOnly. `npm publish` in a package's folder would go to the default registry, the public one.
// A release publishes tarballs, for which npm runs no script.
console.error("Publish from the root, to a private registry: npm run release -- --registry URL");
process.exit(1);
