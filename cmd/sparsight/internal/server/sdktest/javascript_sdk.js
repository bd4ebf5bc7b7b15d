// Drives an empty server through @exadel/compreface-js-sdk. TestSDKs runs it, with the
// arguments and files that python_sdks.py describes.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { CompreFace } from "@exadel/compreface-js-sdk";

const [port, token] = process.argv.slice(2);
const matchSimilarity = 0.6;
const client = new CompreFace("http://127.0.0.1", Number(port));
const service = client.initFaceRecognitionService(token);

// The SDK's collections append to their URL at each call, so each is used once.
const getFaces = () => service.getFaceCollection();
const getSubjects = () => service.getSubjects();

/** @param {string} name The SDK takes a name with a dot for a URL, so images are sent in base64. */
const readBase64 = (name) => readFileSync(`${name}.jpg`).toString("base64");

assert.deepEqual(await getSubjects().add("ann"), { subject: "ann" });
const examples = [];
for (const name of ["ann1", "ann2", "ann3"]) examples.push(await getFaces().add(readBase64(name), "ann", { det_prob_threshold: 0.8 }));
await getFaces().add(readBase64("bob1"), "bob");
assert.deepEqual(await getSubjects().list(), { subjects: ["ann", "bob"] });
assert.deepEqual((await getFaces().list()).faces.slice(0, 3), examples);

const [best] = (await service.recognize(readBase64("ann4"), { prediction_count: 2 })).result[0].subjects;
assert.equal(best.subject, "ann");
assert.ok(best.similarity >= matchSimilarity);
assert.ok((await getFaces().verify(readBase64("ann4"), examples[0].image_id)).result[0].similarity >= matchSimilarity);

const detection = await client.initFaceDetectionService(token).detect(readBase64("ann1"), { det_prob_threshold: 0.8, status: true });
assert.ok(detection.result[0].box.probability >= 0.8);
const verification = await client.initFaceVerificationService(token).verify(readBase64("ann1"), readBase64("ann2"));
assert.ok(verification.result[0].face_matches[0].similarity >= matchSimilarity);

await assert.rejects(getFaces().delete_all(), /status code 400/);
assert.deepEqual(await getFaces().delete(examples[0].image_id), examples[0]);
assert.deepEqual(await getFaces().delete_multiple_images([examples[1].image_id]), [examples[1]]);
assert.deepEqual(await getFaces().delete_all_subject("ann"), { deleted: 1 });
assert.deepEqual(await getSubjects().rename("bob", "rob"), { updated: true });
assert.deepEqual(await getSubjects().delete("rob"), { subject: "rob" });
assert.deepEqual(await getSubjects().list(), { subjects: [] });
