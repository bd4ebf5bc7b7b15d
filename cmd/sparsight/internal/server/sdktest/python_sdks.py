"""Drives an empty server through compreface-sdk and deepstack-python. TestSDKs runs it.

Arguments: the server's port on 127.0.0.1, and its token. The working directory holds ann1.jpg to
ann4.jpg, bob1.jpg, stranger.jpg, and empty.jpg, which has no face.
"""

import sys
import unittest
from pathlib import Path

from compreface import CompreFace
from deepstack.core import DeepstackException, DeepstackFace, get_recognized_faces

HOST = "127.0.0.1"
PORT, TOKEN = sys.argv[1:]
MATCH_SIMILARITY = 0.6


class CompreFaceTest(unittest.TestCase):
    def setUp(self) -> None:
        self.client = CompreFace(f"http://{HOST}", PORT)

    def test_recognition(self) -> None:
        service = self.client.init_face_recognition(TOKEN)
        faces, subjects = service.get_face_collection(), service.get_subjects()
        self.assertEqual(subjects.add("Ann Lee"), {"subject": "Ann Lee"})
        image_ids = [faces.add(f"ann{i}.jpg", "Ann Lee", {"det_prob_threshold": 0.8})["image_id"] for i in (1, 2, 3)]
        self.assertEqual(faces.add("empty.jpg", "bob")["code"], 28)
        faces.add("bob1.jpg", "bob")
        self.assertEqual(subjects.list(), {"subjects": ["Ann Lee", "bob"]})
        self.assertEqual([face["image_id"] for face in faces.list()["faces"]][:3], image_ids)

        best = service.recognize("ann4.jpg", {"limit": 1, "prediction_count": 2})["result"][0]["subjects"][0]
        self.assertEqual(best["subject"], "Ann Lee")
        self.assertGreaterEqual(best["similarity"], MATCH_SIMILARITY)
        self.assertLess(service.recognize("stranger.jpg")["result"][0]["subjects"][0]["similarity"], 0.4)
        self.assertGreaterEqual(faces.verify("ann4.jpg", image_ids[0])["result"][0]["similarity"], MATCH_SIMILARITY)

        self.assertEqual(faces.delete(image_ids[0]), {"image_id": image_ids[0], "subject": "Ann Lee"})
        self.assertIn("all=true", faces.delete_all("")["message"])
        self.assertEqual(faces.delete_all("Ann Lee"), {"deleted": 2})
        self.assertEqual(subjects.update("bob", "rob"), {"updated": True})
        self.assertEqual(subjects.delete("rob"), {"subject": "rob"})
        self.assertEqual(subjects.list(), {"subjects": []})

    def test_detection(self) -> None:
        box = self.client.init_face_detection(TOKEN).detect("ann1.jpg")["result"][0]["box"]
        self.assertTrue(box["x_min"] < 125 < box["x_max"] and box["y_min"] < 125 < box["y_max"], box)

    def test_verification(self) -> None:
        service = self.client.init_face_verification(TOKEN)
        for target, is_same_person in (("ann2.jpg", True), ("stranger.jpg", False)):
            similarity = service.verify("ann1.jpg", target)["result"][0]["face_matches"][0]["similarity"]
            self.assertEqual(similarity >= MATCH_SIMILARITY, is_same_person, similarity)


class DeepStackTest(unittest.TestCase):
    def test_faces(self) -> None:
        client = DeepstackFace(HOST, PORT, TOKEN)
        for i in (1, 2, 3):
            client.register("ann", Path(f"ann{i}.jpg").read_bytes())
        with self.assertRaisesRegex(DeepstackException, "no face"):
            client.register("ann", Path("empty.jpg").read_bytes())
        self.assertEqual(client.get_registered_faces(), ["ann"])
        self.assertEqual(list(get_recognized_faces(client.recognize(Path("ann4.jpg").read_bytes()))), ["ann"])
        self.assertEqual(client.recognize(Path("stranger.jpg").read_bytes())[0]["userid"], "unknown")
        self.assertEqual(client.detect(Path("empty.jpg").read_bytes()), [])
        with self.assertRaisesRegex(DeepstackException, "401"):
            DeepstackFace(HOST, PORT, "wrong").detect(Path("ann1.jpg").read_bytes())

        # deepstack-python has no method that deletes.
        CompreFace(f"http://{HOST}", PORT).init_face_recognition(TOKEN).get_subjects().delete("ann")
        self.assertEqual(client.get_registered_faces(), [])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
