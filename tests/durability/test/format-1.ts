import { cpSync, readFileSync } from "node:fs";
import { FIXTURE_SCHEMA, fixturePath } from "../src/fixtures.js";

/** A new place that holds format 1's fixture. */
export async function format1(rig, type) {
  const place = rig.place(type);
  if (type === "sqlite") cpSync(fixturePath("format-1.db"), place.path);
  else await rig.sql(place, readFileSync(fixturePath("format-1.sql"), "utf8").replaceAll(FIXTURE_SCHEMA, place.schema));
  return place;
}

export const formatOf = async (rig, place) => {
  const from = place.type === "sqlite" ? "user_version AS version FROM pragma_user_version" : "* FROM bradk_format";
  return (await rig.sql(place, `SELECT ${from}`))[0].version;
};
