/** Why the packages must not be published to `registry`, or undefined if they may. */
export function refusalOf(registry) {
  const url = URL.canParse(registry ?? "") ? new URL(registry) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return "Name your private registry: npm run release -- --registry URL";
  if (url.username || url.password) return "Keep the password out of the registry's address. Log in with npm login.";
  if (/(^|\.)(npmjs|yarnpkg)\./.test(url.hostname)) return "That is the public registry. Give your private one.";
  return undefined;
}
