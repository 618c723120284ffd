import { BlockList, isIP } from "node:net";

/** `private` can be allowed by the config; `special` never is. */
export type AddressKind = "public" | "private" | "special";

function ranges(family: "ipv4" | "ipv6", subnets: string[]): (address: string) => boolean {
  const list = new BlockList();
  for (const [network = "", bits] of subnets.map((subnet) => subnet.split("/")))
    list.addSubnet(network, Number(bits), family);
  return (address) => list.check(address, family);
}

const isSpecialV4 = ranges("ipv4", [
  "0.0.0.0/8",
  "169.254.0.0/16",
  "192.0.0.0/24",
  "192.0.2.0/24",
  "192.88.99.0/24",
  "198.18.0.0/15",
  "198.51.100.0/24",
  "203.0.113.0/24",
  "224.0.0.0/3",
  // Clouds' metadata services that are outside the link-local range.
  "100.100.100.200/32",
  "168.63.129.16/32",
]);
const isPrivateV4 = ranges("ipv4", ["10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]);

// Teredo and 6to4, which carry an IPv4 address; documentation; and two clouds' metadata services.
const isSpecialV6 = ranges("ipv6", [
  "2001::/23",
  "2002::/16",
  "2001:db8::/32",
  "3fff::/20",
  "fd00:ec2::/32",
  "fd20:ce::254/128",
]);
const isPrivateV6 = ranges("ipv6", ["::1/128", "fc00::/7"]);
const isGlobalV6 = ranges("ipv6", ["2000::/3"]);

/** Link-local, mapped, multicast and reserved addresses are `special`, and so is text that is no address. */
export function addressKind(address: string): AddressKind {
  const family = isIP(address);
  if (family === 4) return isSpecialV4(address) ? "special" : isPrivateV4(address) ? "private" : "public";
  if (family !== 6 || address.includes("%") || isSpecialV6(address)) return "special";
  return isPrivateV6(address) ? "private" : isGlobalV6(address) ? "public" : "special";
}
