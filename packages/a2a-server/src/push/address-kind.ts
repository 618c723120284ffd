import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

/** `private` can be allowed by the config; `special` never is. */
export type AddressKind = "public" | "private" | "special";

/** Clouds' metadata services that are outside the link-local range. */
const METADATA = ["100.100.100.200/32", "168.63.129.16/32", "fd00:ec2::/32", "fd20:ce::254/128"];
const PRIVATE_RANGES = ["private", "carrierGradeNat", "loopback", "uniqueLocal"];

/** Link-local, mapped, multicast and reserved addresses are `special`, and so is text that is no address. */
export function addressKind(address: string): AddressKind {
  // ipaddr.js alone would also take "127.1" and zone ids.
  if (!isIP(address) || address.includes("%")) return "special";
  const ip = ipaddr.parse(address);
  const isIn = (cidr: string) => isIP(cidr.replace(/\/.*/, "")) === isIP(address) && ip.match(ipaddr.parseCIDR(cidr));
  if (METADATA.some(isIn)) return "special";
  if (PRIVATE_RANGES.includes(ip.range())) return "private";
  // It calls unassigned IPv6 space unicast too, so that must also be in the global block.
  return ip.range() === "unicast" && (ip.kind() === "ipv4" || isIn("2000::/3")) ? "public" : "special";
}
